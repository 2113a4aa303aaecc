// Is reshard_client.py for ioredis.
const assert = require("node:assert");
const Redis = require("ioredis");

const [host, port] = process.argv[2].split(":");
const client = new Redis.Cluster([{ host, port: Number(port) }]);
client.on("error", (error) => console.log("error", error.message));
process.stdin.on("end", () => process.exit(0)).resume();

(async () => {
  for (let step = 0; ; step++) {
    const key = `node${step % 200}`, count = Math.floor(step / 200) + 1;
    try {
      assert.equal(await client.incr(key), count, "a write was lost or repeated");
      assert.deepEqual(await client.multi().set(`{${key}}copy`, count).get(key).exec(), [[null, "OK"], [null, String(count)]]);
      assert.equal(await client.eval("return redis.call('GET', KEYS[1])", 1, key), count);
      console.log("ok");
    } catch (error) {
      if (error instanceof assert.AssertionError) throw error;
      console.log("error", error.message);
    }
  }
})();
