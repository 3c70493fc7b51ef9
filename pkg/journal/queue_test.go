package journal

import (
	"bytes"
	"fmt"
	"io"
	"testing"
	"time"
)

func TestEachLineArrivesWholeOrIsCounted(t *testing.T) {
	const total = 5000
	line := append(bytes.Repeat([]byte("x"), 999), '\n')
	reader, writer := io.Pipe()
	var q *Queue
	var dropped int
	q = NewQueue(writer, func(n int) {
		dropped += n
		fmt.Fprintln(q, "dropped")
	})
	for range total { // nobody reads yet
		_, _ = q.Write(line)
	}
	go func() {
		q.Close(time.Minute)
		_ = writer.Close()
	}()
	text, _ := io.ReadAll(reader)
	if arrived := bytes.Count(text, line); dropped == 0 || arrived+dropped != total || !bytes.Contains(text, []byte("\ndropped\n")) {
		t.Errorf("%d lines arrived and %d were dropped, of %d", arrived, dropped, total)
	}
}
