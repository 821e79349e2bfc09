package main

import (
	"fmt"
	"log"
	"os"
	"time"
)

// journal writes the lines that ../Journal.php describes.
type journal struct{ file *os.File }

var actor = os.Getenv("CHAOS_ACTOR")

func openJournal() journal {
	name := fmt.Sprintf("%s/%s.%d", os.Getenv("CHAOS_JOURNALS"), actor, os.Getpid())
	file, err := os.OpenFile(name, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	return journal{file}
}

// write returns the time that it wrote.
func (j journal) write(id string, event ...interface{}) string {
	micros := time.Now().UnixMicro()
	now := fmt.Sprintf("%d.%06d", micros/1e6, micros%1e6)
	if _, err := fmt.Fprintln(j.file, append([]interface{}{id, now, actor}, event...)...); err != nil {
		log.Fatal(err)
	}
	return now
}
