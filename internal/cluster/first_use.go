package cluster

// IsNew reports whether no apply has finished yet.
func (c *Cluster) IsNew() bool {
	if c.Attached() {
		return !c.env.Store.Read().Created()
	}
	return c.env.Store.Read().Applied == nil
}

// SharesStateFile reports whether others can read a state that is in a file, and so have copies of their own.
func (c *Cluster) SharesStateFile() bool {
	settings := c.env.Config.State
	return settings.S3 == nil && len(settings.Recipients) > 0
}
