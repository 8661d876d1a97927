package route

import (
	"bytes"
	"strings"
)

// topic is a trie of binding keys, a word to a level. Match advances every
// node that the key has reached by one word at a time, so that keys full of
// "#" cannot make it backtrack.
type topic[T comparable] struct {
	root node[T]

	step          uint64 // counts the words matched, ever
	reached, next []*node[T]
}

type node[T comparable] struct {
	children  map[string]*node[T]
	repeats   bool // its word is "#"
	bound     bag[T]
	reachedAt uint64 // the last step that reached it
}

// words splits a binding key. The empty key has no words, rather than one empty word.
func words(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func (t *topic[T]) Bind(b Binding, to T) {
	at := &t.root
	for _, word := range words(b.Key) {
		if at.children == nil {
			at.children = map[string]*node[T]{}
		}
		if at.children[word] == nil {
			at.children[word] = &node[T]{repeats: word == "#"}
		}
		at = at.children[word]
	}
	at.bound.add(to)
}

func (t *topic[T]) Unbind(b Binding, to T) { t.root.unbind(words(b.Key), to) }

func (n *node[T]) unbind(path []string, to T) {
	if len(path) == 0 {
		n.bound.remove(to)
	} else if child := n.children[path[0]]; child != nil {
		child.unbind(path[1:], to)
		if len(child.children) == 0 && len(child.bound.members) == 0 {
			delete(n.children, path[0])
		}
	}
}

func (t *topic[T]) Match(key, _ []byte, found []T) []T {
	t.beginStep()
	t.reach(&t.root)
	for more := len(key) > 0; more && len(t.next) > 0; {
		var word []byte
		word, key, more = bytes.Cut(key, []byte{'.'})
		t.beginStep()
		for _, at := range t.reached {
			if at.repeats {
				t.reach(at)
			}
			t.reach(at.children[string(word)])
			t.reach(at.children["*"])
		}
	}
	for _, at := range t.next {
		found = append(found, at.bound.members...)
	}
	return found
}

func (t *topic[T]) beginStep() {
	t.step++
	t.reached, t.next = t.next, t.reached[:0]
}

// reach adds a node to this step, and any "#" below it, which may match no word.
func (t *topic[T]) reach(at *node[T]) {
	for ; at != nil && at.reachedAt != t.step; at = at.children["#"] {
		at.reachedAt = t.step
		t.next = append(t.next, at)
	}
}
