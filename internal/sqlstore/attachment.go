package sqlstore

import (
	"io"
	"sync"
)

// Attachment implements store.Store's Attach.
type Attachment struct {
	mu     sync.Mutex
	engine io.Closer
}

// Attach implements store.Store.
func (a *Attachment) Attach(create func() io.Closer) io.Closer {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.engine == nil {
		a.engine = create()
	}
	return a.engine
}

// Detach closes the engine, if one was attached.
func (a *Attachment) Detach() error {
	a.mu.Lock()
	engine := a.engine
	a.mu.Unlock()
	if engine == nil {
		return nil
	}
	return engine.Close()
}
