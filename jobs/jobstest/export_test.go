package jobstest

func (q *Queue) LimitSkips(n int) { q.maxSkips = n }
