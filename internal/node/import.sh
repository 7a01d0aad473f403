# Receives images from an Uploader. containerd unpacks one when a pod first needs it, which most nodes never do.
pin=$1
while read -r length name tag; do
	{
		# ctr may stop before the padding at the end of an archive.
		take "$length" | { ctr -n k8s.io images import --no-unpack - && cat; }
		[ "$name" = "$tag" ] || ctr -n k8s.io images tag --force "$tag" "$name"
		[ "$pin" = false ] || ctr -n k8s.io images label "$name" io.cri-containerd.pinned=pinned
	} >/dev/null
	echo imported
done
