# Prints one line for each thing on a host: its name, a tab and its state. It leaves out what changes by itself.
list() {
	find / /var $(findmnt --noheadings --output TARGET /var/lib/etcd) -xdev \( -path /var/log/journal -o -path /var/log/wtmp\* -o -path /var/log/lastlog -o -path /var/log/btmp \
		-o -path /var/lib/wtmpdb -o -path /var/lib/lastlog -o -path /var/lib/systemd -o -path /var/lib/sudo \
		-o -path /var/cache -o -path '/var/tmp/systemd-private-*' -o -name __pycache__ -o -name .sudo_as_admin_successful \) -prune -o "$@"
}
# Podman writes two files again at every boot, so those go by content.
list -path /etc/hosts -o -path /etc/resolv.conf -o -type f -printf '%p\t%m %u:%g %s bytes, written %T@\n' -o -printf '%p\t%y %m %u:%g %l\n'
cksum /etc/hosts /etc/resolv.conf | awk '{ print $3 "\t" $1 }'
find /tmp -mindepth 1 -name 'systemd-private-*' -prune -o -printf '%p\t%y %m %u:%g\n'
findmnt --raw --noheadings --output TARGET,FSTYPE | awk '$1 !~ /^\/run\/credentials/ { print "mount " $1 "\t" $2 }'
ip -brief address | awk '{ sub(/@.*/, "", $1); print "link " $1 "\t" ($3 ~ /:/ ? "" : $3) }'
ip -4 route | sed 's/.*/route &\t/'
nft list tables | sed 's/.*/nft &\t/'
systemctl list-units --type service --state running,failed --plain --no-legend | awk '{ print "unit " $1 "\t" $4 }'
