# shellcheck shell=bash
# Sourced by the other scripts: goes to the checkout's root, and puts installed tools on the PATH.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# Where conda-forge's builds go; `seckill up` looks here too. Root's are kept out of /root, because
# Postgres runs as another user.
if [[ $EUID == 0 ]]; then
    conda_prefix=/opt/seckill-servers
else
    conda_prefix=$HOME/.local/share/seckill-servers
fi
export PATH=$PATH:/usr/sbin:${CARGO_HOME:-$HOME/.cargo}/bin:$conda_prefix/bin
