package network_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"moonbase/server/servertest"
)

func TestAReplicaOverTLSAnnouncesAPortThatIsOpen(t *testing.T) {
	options, port := append(servertest.Certificate(t, filepath.Join(t.TempDir(), "pem"), "test"), "--bind", "127.0.0.1"), servertest.FreePort(t)
	primary := servertest.Start(t, slices.Concat(options, []string{"--port", "0", "--tls-port", port})...).Dial()
	assert.Equal(t, port, primary.Info("tcp_port"))

	plain := servertest.FreePort(t)
	replica := servertest.Start(t, slices.Concat(options, []string{"--port", plain, "--tls-replication", "yes"})...).Dial()
	replica.Follow("127.0.0.1:" + port)
	replica.AwaitStream(primary)
	assert.Contains(t, primary.Info("slave0"), ",port="+plain+",")
}
