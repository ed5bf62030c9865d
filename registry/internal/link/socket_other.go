//go:build !linux || race

package link

import "net"

// newSocket leaves the connection as it is. The race detector must see every read and write.
func newSocket(c net.Conn) net.Conn { return c }
