package main

import (
	"bytes"
	"fmt"
	"net"
	"time"

	"moonbase/datatypes/resp"
)

// wire is a connection that sends requests which are already encoded, and does
// not parse the replies. Unlike a real client, it always outruns the server.
type wire struct {
	net.Conn
	buf []byte
}

func (s *server) dial(connections int) (wires []wire, err error) {
	for range connections {
		conn, err := net.Dial("tcp", s.Options().Addr)
		if err != nil {
			return nil, err
		}
		s.wires = append(s.wires, conn)
		wires = append(wires, wire{conn, make([]byte, 256<<10)})
	}
	return wires, nil
}

// lastWord ends the last reply of a pipeline, and no other.
const lastWord = "end-of-pipeline"

func appendRequest(pipeline []byte, words ...string) []byte {
	args := make([][]byte, len(words))
	for i, word := range words {
		args[i] = []byte(word)
	}
	return resp.AppendCommand(pipeline, args...)
}

func endPipeline(pipeline []byte) []byte { return appendRequest(pipeline, "PING", lastWord) }

// exchange sends a pipeline on each wire, and waits for the replies. With check
// it fails on an error among them, at the cost of reading them.
func exchange(wires []wire, pipelines [][]byte, check bool) error {
	for i, w := range wires {
		if _, err := w.Write(pipelines[i]); err != nil {
			return err
		}
	}
	for _, w := range wires {
		for got := append(w.buf[:0], '\n'); !bytes.HasSuffix(got, []byte(lastWord+"\r\n")); {
			kept := copy(w.buf, got[max(len(got)-len(lastWord)-2, 0):])
			n, err := w.Read(w.buf[kept:])
			if err != nil {
				return err
			}
			if got = w.buf[:kept+n]; check {
				for _, code := range []string{"\n-ERR", "\n-WRONGTYPE", "\n-NO", "\n-MOVED", "\n-CLUSTERDOWN", "\n-TRYAGAIN"} {
					if at := bytes.Index(got, []byte(code)); at >= 0 {
						return fmt.Errorf("%.200q", got[at+1:])
					}
				}
			}
		}
	}
	return nil
}

// cpuPerStep repeats step for the time of a run, and returns the server's microseconds for each.
func (s *server) cpuPerStep(step func(i int) error) (float64, error) {
	return s.cpuFor(func() (steps int, err error) {
		for began := time.Now(); err == nil && (steps == 0 || time.Since(began).Seconds() < *seconds); steps++ {
			err = step(steps)
		}
		return steps, err
	})
}
