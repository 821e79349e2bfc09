module github.com/mix-basic/delayer-client-golang

// The original's language version and redigo, so that a program's go.mod and go.sum need no other change.
go 1.16

require github.com/gomodule/redigo v2.0.0+incompatible
