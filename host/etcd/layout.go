package etcd

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// partBytes is a third of the largest request that etcd takes by default.
const partBytes = 512 << 10

// keys are all that Berth writes under its prefix.
type keys struct {
	// leader holds the leader's address, under its lease. Its revision is the term.
	leader string
	// log has the entries. A snapshot stands for those up to its position.
	log, snapshots shelf
}

func keysUnder(prefix string) keys {
	return keys{leader: prefix + "/.leader", log: shelf(prefix + "/.log"), snapshots: shelf(prefix + "/.snapshot")}
}

// position names an entry. The term keeps apart the parts that two leaders wrote for one index.
type position struct{ index, term uint64 }

const positionFormat = "%016x-%016x"

// A shelf holds values of any size, by position. A value's parts are written
// first, and mean nothing until its head is: their number, and the last bytes.
type shelf string

func (s shelf) heads() string { return string(s) + "/" }
func (s shelf) parts() string { return string(s) + "-part/" }

func (s shelf) head(at position) string {
	return s.heads() + fmt.Sprintf(positionFormat, at.index, at.term)
}

func (s shelf) part(at position, n uint64) string {
	return s.parts() + fmt.Sprintf(positionFormat+"/%08x", at.index, at.term, n)
}

func (s shelf) position(head *mvccpb.KeyValue) (at position, err error) {
	if _, err := fmt.Sscanf(strings.TrimPrefix(string(head.Key), s.heads()), positionFormat, &at.index, &at.term); err != nil {
		return at, fmt.Errorf("the key %q is not one of Berth's", head.Key)
	}
	return at, nil
}

// split returns the puts of a value's parts, and that of its head.
func (s shelf) split(at position, value []byte) (parts []clientv3.Op, head clientv3.Op) {
	for ; len(value) > partBytes; value = value[partBytes:] {
		parts = append(parts, clientv3.OpPut(s.part(at, uint64(len(parts))), string(value[:partBytes])))
	}
	return parts, clientv3.OpPut(s.head(at), string(append(binary.AppendUvarint(nil, uint64(len(parts))), value...)))
}

// deleteBefore deletes the values with a lower index.
func (s shelf) deleteBefore(index uint64) []clientv3.Op {
	return []clientv3.Op{
		clientv3.OpDelete(s.heads(), clientv3.WithRange(s.head(position{index: index}))),
		s.deleteParts(position{}, position{index: index}),
	}
}

// deleteParts deletes those from one position up to, but not at, another.
func (s shelf) deleteParts(from, to position) clientv3.Op {
	return clientv3.OpDelete(s.part(from, 0), clientv3.WithRange(s.part(to, 0)))
}

// errMissing is a value that is not there, which a newer snapshot may explain.
var errMissing = errors.New("damaged: a key is missing")

// fetch returns the whole value of a head.
func (s *Store) fetch(ctx context.Context, from shelf, at position, head []byte) (value []byte, err error) {
	parts, width := binary.Uvarint(head)
	if width <= 0 {
		return nil, fmt.Errorf("damaged: the key %s was not written by Berth", from.head(at))
	}
	for n := range parts {
		part, err := s.value(ctx, from.part(at, n))
		if err != nil {
			return nil, err
		}
		value = append(value, part...)
	}
	return append(value, head[width:]...), nil
}

func (s *Store) value(ctx context.Context, key string) ([]byte, error) {
	found, err := s.read(ctx, clientv3.OpGet(key))
	if err != nil {
		return nil, err
	}
	if len(found[0].Kvs) == 0 {
		return nil, fmt.Errorf("%w: %s", errMissing, key)
	}
	return found[0].Kvs[0].Value, nil
}
