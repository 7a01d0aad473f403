package plan

import "slices"

// queue hands out the steps whose needs are met, earliest in the plan first.
type queue struct {
	ready    []int   // sorted
	unmet    []int   // for each step, how many others it still waits for
	neededBy [][]int // for each step, those that wait for it
}

func newQueue(needs [][]int) *queue {
	q := &queue{unmet: make([]int, len(needs)), neededBy: make([][]int, len(needs))}
	for i, before := range needs {
		q.unmet[i] = len(before)
		if len(before) == 0 {
			q.ready = append(q.ready, i)
		}
		for _, j := range before {
			q.neededBy[j] = append(q.neededBy[j], i)
		}
	}
	return q
}

func (q *queue) take() (step int, ok bool) {
	if len(q.ready) == 0 {
		return 0, false
	}
	step, q.ready = q.ready[0], q.ready[1:]
	return step, true
}

func (q *queue) finish(step int) {
	for _, i := range q.neededBy[step] {
		if q.unmet[i]--; q.unmet[i] == 0 {
			at, _ := slices.BinarySearch(q.ready, i)
			q.ready = slices.Insert(q.ready, at, i)
		}
	}
}
