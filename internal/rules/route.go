package rules

import (
	"slices"
	"strings"

	"github.com/warren-queue/warren/store"
)

// Router finds the queues that an exchange sends a key to.
type Router struct {
	typ   store.ExchangeType
	exact map[string][]string // fanout and direct
	root  topicNode
}

// topicNode is a trie of patterns, by word.
type topicNode struct {
	words      map[string]*topicNode
	star, hash *topicNode
	loops      bool // reached by "#", so it takes any further words too
	queues     []string
}

// NewRouter indexes an exchange's bindings.
func NewRouter(exchange store.Exchange) *Router {
	r := &Router{typ: exchange.Type, exact: map[string][]string{}}
	for _, b := range exchange.Bindings {
		switch exchange.Type {
		case store.Fanout:
			r.exact[""] = append(r.exact[""], b.Queue)
		case store.Direct:
			r.exact[b.Pattern] = append(r.exact[b.Pattern], b.Queue)
		case store.Topic:
			node := &r.root
			for _, word := range words(b.Pattern) {
				node = node.grow(word)
			}
			node.queues = append(node.queues, b.Queue)
		}
	}
	return r
}

func (n *topicNode) grow(word string) *topicNode {
	switch {
	case word == "*" && n.star == nil:
		n.star = &topicNode{}
	case word == "#" && n.hash == nil:
		n.hash = &topicNode{loops: true}
	}
	switch word {
	case "*":
		return n.star
	case "#":
		return n.hash
	}
	if n.words == nil {
		n.words = map[string]*topicNode{}
	}
	if n.words[word] == nil {
		n.words[word] = &topicNode{}
	}
	return n.words[word]
}

func words(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, ".")
}

// Route returns each matching queue once, in name order.
func (r *Router) Route(key string) []string {
	var queues []string
	switch r.typ {
	case store.Fanout:
		queues = slices.Clone(r.exact[""])
	case store.Direct:
		queues = slices.Clone(r.exact[key])
	case store.Topic:
		for _, node := range r.match(key) {
			queues = append(queues, node.queues...)
		}
	}
	slices.Sort(queues)
	return slices.Compact(queues)
}

// match follows every pattern at once, so that each word costs at most one
// visit to each node however many ways "#" could match.
func (r *Router) match(key string) []*topicNode {
	var reached []*topicNode
	seen := map[*topicNode]bool{}
	reach := func(node *topicNode) {
		for ; node != nil && !seen[node]; node = node.hash {
			seen[node] = true
			reached = append(reached, node)
		}
	}
	reach(&r.root)
	for _, word := range words(key) {
		from := reached
		reached = nil
		clear(seen)
		for _, node := range from {
			if node.loops {
				reach(node)
			}
			reach(node.star)
			reach(node.words[word])
		}
	}
	return reached
}
