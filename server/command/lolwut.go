package command

func init() {
	register("server", &Command{Name: "lolwut", Arity: -1, Flags: ReadOnly | Fast, Since: "5.0.0",
		Syntax: "[VERSION version]", Summary: "Returns the server's version, with no art.", Run: lolwutCommand})
}

// lolwutCommand ends in Redis's words, from which clients that may not use INFO read the version.
func lolwutCommand(c *Call) error {
	if len(c.args) > 2 && is(c.args[1], "version") {
		if _, err := parseInt(c.args[2]); err != nil {
			return err
		}
	}
	c.reply.Verbatim("txt", "Redis ver. "+RedisVersion+"\n")
	return nil
}
