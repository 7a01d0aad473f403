package config

import "path"

// BackupsURL is the folder, beside a cluster's state, that its automatic backups go to.
func (s *S3) BackupsURL(cluster string) string {
	return "s3://" + path.Join(s.Bucket, s.Prefix, cluster, "backups") + "/"
}
