package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// proxy relays a loopback port to the one that a file names at the time of each connection.
//
// SIGUSR1 cuts every connection, after a moment in which requests pass and their replies are lost.
// SIGSTOP stalls them, and what was sent meanwhile arrives late.
func proxy(port, targetFile string) {
	var open sync.Map
	var muted atomic.Bool
	cuts := make(chan os.Signal, 1)
	signal.Notify(cuts, syscall.SIGUSR1)
	go func() {
		for range cuts {
			muted.Store(true)
			time.Sleep(30 * time.Millisecond)
			open.Range(func(client, _ interface{}) bool { client.(net.Conn).Close(); return true })
			muted.Store(false)
		}
	}()
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening")
	for {
		client, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go func() {
			defer client.Close()
			open.Store(client, nil)
			defer open.Delete(client)
			target, _ := os.ReadFile(targetFile)
			server, err := net.Dial("tcp", "127.0.0.1:"+string(target))
			if err != nil {
				return
			}
			defer server.Close()
			go func() {
				io.Copy(server, client)
				server.(*net.TCPConn).CloseWrite()
			}()
			buffer := make([]byte, 64<<10)
			for {
				length, err := server.Read(buffer)
				if err != nil || muted.Load() {
					return
				}
				if _, err := client.Write(buffer[:length]); err != nil {
					return
				}
			}
		}()
	}
}
