package rules

import (
	"slices"
	"strings"

	"github.com/warren-queue/warren/store"
)

// Router finds the queues that an exchange sends a key to. It runs for every
// publish, so it keeps its working memory, and is not safe for concurrent use.
type Router struct {
	typ  store.ExchangeType
	root routeNode

	step           uint64 // counts the words matched, over all keys
	reached, spare []*routeNode
}

// routeNode is a trie of patterns. A topic pattern has a node for each word, a
// direct one is a single word, and a fanout has only the root.
type routeNode struct {
	words      map[string]*routeNode
	star, hash *routeNode
	loops      bool     // reached by "#", so it takes any further words too
	queues     []string // in name order, each once
	reachedAt  uint64   // the last step that reached it
}

// NewRouter indexes an exchange's bindings.
func NewRouter(exchange store.Exchange) *Router {
	r := &Router{typ: exchange.Type}
	byQueue := func(a, b store.Binding) int { return strings.Compare(a.Queue, b.Queue) }
	for _, b := range slices.SortedFunc(slices.Values(exchange.Bindings), byQueue) {
		node := &r.root
		if r.typ == store.Direct {
			node = node.literal(b.Pattern)
		} else if r.typ == store.Topic && b.Pattern != "" {
			for word := range strings.SplitSeq(b.Pattern, ".") {
				node = node.child(word)
			}
		}
		if n := len(node.queues); n == 0 || node.queues[n-1] != b.Queue {
			node.queues = append(node.queues, b.Queue)
		}
	}
	return r
}

func (n *routeNode) child(word string) *routeNode {
	switch word {
	case "*":
		if n.star == nil {
			n.star = &routeNode{}
		}
		return n.star
	case "#":
		if n.hash == nil {
			n.hash = &routeNode{loops: true}
		}
		return n.hash
	}
	return n.literal(word)
}

func (n *routeNode) literal(word string) *routeNode {
	if n.words == nil {
		n.words = map[string]*routeNode{}
	}
	if n.words[word] == nil {
		n.words[word] = &routeNode{}
	}
	return n.words[word]
}

// Route returns each matching queue once, in name order. The caller must not change the result.
func (r *Router) Route(key string) []string {
	if r.typ == store.Fanout {
		return r.root.queues
	}
	if r.typ == store.Direct {
		if node := r.root.words[key]; node != nil {
			return node.queues
		}
		return nil
	}
	var queues []string
	merged := false
	for _, node := range r.match(key) {
		if queues == nil {
			queues = slices.Clip(node.queues) // so that appending copies it
		} else if len(node.queues) > 0 {
			queues, merged = append(queues, node.queues...), true
		}
	}
	if merged {
		slices.Sort(queues)
		queues = slices.Compact(queues)
	}
	return queues
}

// match follows every pattern at once, so that each word costs at most one
// visit to each node however many ways "#" could match.
func (r *Router) match(key string) []*routeNode {
	r.nextStep()
	if r.reach(&r.root); key == "" {
		return r.reached
	}
	for word := range strings.SplitSeq(key, ".") {
		for _, node := range r.nextStep() {
			if node.loops {
				r.reach(node)
			}
			r.reach(node.star)
			r.reach(node.words[word])
		}
	}
	return r.reached
}

// nextStep returns the nodes that the last step reached.
func (r *Router) nextStep() []*routeNode {
	r.step++
	r.reached, r.spare = r.spare[:0], r.reached
	return r.spare
}

// reach adds a node to this step, with any "#" after it, which may match no word.
func (r *Router) reach(node *routeNode) {
	for ; node != nil && node.reachedAt != r.step; node = node.hash {
		node.reachedAt = r.step
		r.reached = append(r.reached, node)
	}
}
