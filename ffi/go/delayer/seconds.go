package delayer

// #include "delayer.h"
import "C"

import (
	"math"
	"time"
)

// toUnix is never 0, which to the C ABI is no time at all.
func toUnix(moment time.Time) float64 {
	return math.Max(1, float64(moment.Unix())+float64(moment.Nanosecond())/1e9)
}

// fromUnix rounds to the microseconds that a double can hold.
func fromUnix(seconds C.double) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	whole, fraction := math.Modf(float64(seconds))
	return time.Unix(int64(whole), int64(math.Round(fraction*1e6))*1e3)
}

func duration(seconds C.double) time.Duration {
	return time.Duration(math.Round(float64(seconds) * float64(time.Second)))
}
