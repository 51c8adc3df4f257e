#!/bin/sh
# Ends a program when the process that started it is gone, however that came about.
#
#   guardian.sh guard SIGNAL       reads the program's pid, then waits on standard input
#   guardian.sh signal SIGNAL PID  signals a process and all its descendants

# A process group would not do: the children of Postgres and Erlang leave theirs.
signal_tree() {
    # Stopped first, so that it has no new children meanwhile.
    kill -s STOP "$2" || return
    for list in /proc/"$2"/task/*/children; do
        children=
        read -r children <"$list"
        for child in $children; do
            signal_tree "$1" "$child"
        done
    done
    kill -s "$1" "$2"
}

is_running() {
    read -r _ _ state _ <"/proc/$1/stat" && [ "$state" != Z ]
}

end_program() {
    if [ "$1" != KILL ]; then
        signal_tree CONT "$2"
        kill -s "$1" "$2"
        tries=40
        while is_running "$2" && [ $((tries -= 1)) -gt 0 ]; do
            sleep 0.05
        done
    fi
    signal_tree KILL "$2"
}

case $1 in
guard)
    # A second line says that the program has ended, and that its pid may be another's by now.
    if read -r pid && ! read -r _; then
        end_program "$2" "$pid"
    fi
    kill -s KILL 0
    ;;
signal)
    signal_tree "$2" "$3"
    ;;
esac
