# processes prints "process PID:BORN:NOW:RESTARTS:BOOT NAME" for each argument, which is a unit or the name of a program.
# BORN and NOW are clock ticks since boot. PID is 0 for one that is not running, and RESTARTS is -1 where nothing counts them.
processes() {
	[ $# -gt 0 ] || return 0
	now=$(cut -d' ' -f22 /proc/self/stat) unit_names='' program_names=''
	# A machine that is a container keeps its kernel's boot ID, and gets a new first process.
	read -r boot </proc/sys/kernel/random/boot_id
	! birth 1 || boot=$boot-$born
	for name; do
		case $name in
		*.service) unit_names="$unit_names $name" ;;
		*) program_names="$program_names $name" ;;
		esac
	done
	[ -z "$unit_names" ] || unit_processes
	for name in $program_names; do program_process "$name"; done
}

# birth sets $born, and fails unless the process $1 is running.
birth() {
	{ read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
	# shellcheck disable=SC2086 # The fields that follow the program's name are numbers and one letter.
	set -- ${stat##*) }
	[ "$1" != Z ] && born=${20}
}

unit_processes() {
	# shellcheck disable=SC2086 # slipway names its units with no spaces.
	{ systemctl show --property=Id,MainPID,NRestarts -- $unit_names && echo; } | while IFS='=' read -r key value; do
		case $key in
		Id) name=$value ;;
		MainPID) pid=$value ;;
		NRestarts) restarts=$value ;;
		'')
			if birth "$pid"; then life=$pid:$born; else life=0:0; fi
			echo "process $life:$now:$restarts:$boot $name"
			;;
		esac
	done
}

# program_process reports the oldest process of that name in the host's network, since a workload may run the same program.
program_process() {
	pid=0 oldest=0
	# shellcheck disable=SC2013 # These paths have no spaces.
	for candidate in $(grep -lsxF -- "$(printf %.15s "$1")" /proc/[0-9]*/comm || :); do
		candidate=${candidate#/proc/} && candidate=${candidate%/comm}
		# shellcheck disable=SC3013 # dash, bash and BusyBox all have -ef.
		if [ "/proc/$candidate/ns/net" -ef /proc/self/ns/net ] && birth "$candidate"; then
			[ "$pid" != 0 ] && [ "$oldest" -le "$born" ] || pid=$candidate oldest=$born
		fi
	done
	# A container's log is named by the number of restarts before it.
	# shellcheck disable=SC2012 # Only ls sorts by time.
	log=$(ls -t /var/log/pods/kube-system_"$1"-*/"$1"/*.log 2>/dev/null | head -n 1)
	log=${log##*/} && log=${log%.log}
	echo "process $pid:$oldest:$now:${log:--1}:$boot $1"
}
