package plan

import "slices"

// SplitRemoves sorts some of Removes into those that are deleted and those that are taken over.
func (p *Plan) SplitRemoves(names []string) (deleted, taken []string) {
	for _, name := range names {
		if slices.Contains(p.Takeovers, name) {
			taken = append(taken, name)
		} else {
			deleted = append(deleted, name)
		}
	}
	return deleted, taken
}
