// Package guest turns a strategy into a WebAssembly module or a process. This
// is the whole of its main package:
//
//	func init() { guest.Serve(mine.Definition) }
//
//	func main() {}
//
// A plain go build makes the process, and this makes the module:
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared
//
// What the strategy writes to standard output or error reaches Berth's log.
package guest
