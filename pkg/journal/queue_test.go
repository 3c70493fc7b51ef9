package journal

import (
	"bytes"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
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
	arrived := bytes.Count(text, line)
	if arrived == 0 || dropped == 0 || arrived+dropped != total {
		t.Errorf("%d lines arrived and %d were dropped, of %d", arrived, dropped, total)
	}
	if !bytes.Contains(text, []byte("\ndropped\n")) {
		t.Error("the report of the dropped lines is lost")
	}
}

func TestAReaderThatKeepsUpGetsEveryLine(t *testing.T) {
	var out bytes.Buffer
	var dropped int
	q := NewQueue(&out, func(n int) { dropped += n })
	fmt.Fprintln(q, "one")
	fmt.Fprintln(q, "two")
	q.Close(time.Minute)
	if out.String() != "one\ntwo\n" || dropped != 0 {
		t.Errorf("got %q, and %d lines were dropped", &out, dropped)
	}
}

func TestCloseGivesUpOnAReaderThatIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		defer reader.Close()
		q := NewQueue(writer, func(int) {})
		fmt.Fprintln(q, "nobody reads this")
		q.Close(time.Second) // synctest fails the test if this blocks for ever
		select {
		case <-q.done:
			t.Error("the queue has dropped the line that the reader may still take")
		default:
		}
	})
}
