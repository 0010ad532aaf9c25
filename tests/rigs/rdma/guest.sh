# shellcheck shell=bash
# A QEMU guest that has real verbs, through Soft-RoCE. Its kernel is Debian's, unpacked and not installed.
# It has no network card, and sees this machine's files read-only. Source scripts/packages.sh first.

guest_files=${XDG_CACHE_HOME:-$HOME/.cache}/fleetvet/rdma-guest

# Leaves a kernel and its modules under $guest_files, with `order` naming the modules as they must be loaded.
unpack_kernel() {
    local scratch=$1 package version module
    as_root apt-get update -qq >&2
    package=$(apt-cache depends linux-image-amd64 | awk '$1 == "Depends:" { print $2; exit }')
    [ -n "$package" ] || { echo "rdma rig: it needs Debian's package linux-image-amd64" >&2 && return 2; }
    (cd "$scratch" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package")
    dpkg-deb --fsys-tarfile "$scratch"/linux-image-*.deb | tar -x -C "$scratch" --wildcards './boot/vmlinuz-*' \
        '*/modules.*' '*/kernel/drivers/'{infiniband,virtio,net/veth*} '*/kernel/'{net,crypto,lib} \
        '*/kernel/fs/'{9p,netfs,fscache}
    version=$(basename "$scratch"/lib/modules/*)
    depmod -b "$scratch" "$version"
    mkdir -p "$guest_files"
    cp "$scratch"/boot/vmlinuz-* "$guest_files/kernel"
    # Soft-RoCE asks for crc32 only at run time.
    for module in virtio_pci 9pnet_virtio 9p crc32_generic rdma_rxe veth bridge sch_netem sch_tbf; do
        modprobe -d "$scratch" -S "$version" --show-depends "$module"
    done | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' >"$scratch/modules"
    xargs cp -t "$guest_files" <"$scratch/modules"
    xargs -n 1 basename <"$scratch/modules" >"$guest_files/order"
}

# in_guest SCRATCH COMMAND...
# Runs the command in the current folder, which the guest sees at the same path, and returns its status.
in_guest() {
    local scratch=$1
    shift
    install_packages qemu-system-x86 busybox-static cpio kmod iproute2 ibverbs-providers perftest python3
    [ -s "$guest_files/order" ] || PATH=$PATH:/usr/sbin unpack_kernel "$scratch"

    mkdir -p "$scratch"/initrd/{bin,host,modules} "$scratch/exchange"
    cp /bin/busybox "$scratch/initrd/bin"
    cp "$guest_files"/{order,*.ko} "$scratch/initrd/modules"
    cp "$(dirname "${BASH_SOURCE[0]}")/init" "$scratch/initrd"
    (cd "$scratch/initrd" && find . | cpio -o -H newc --quiet) >"$scratch/initrd.cpio"
    printf 'cd %q && exec%s\n' "$PWD" "$(printf ' %q' "$@")" >"$scratch/exchange/job"

    timeout --foreground 900 qemu-system-x86_64 -accel tcg,thread=multi -cpu max -smp 2 -m 1024 -nic none \
        -display none -monitor none -serial stdio -no-reboot \
        -kernel "$guest_files/kernel" -initrd "$scratch/initrd.cpio" \
        -append 'console=ttyS0 quiet loglevel=1 panic=-1 mitigations=off cryptomgr.notests' \
        -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
        -virtfs "local,path=$scratch/exchange,mount_tag=exchange,security_model=none" </dev/null
    [ -s "$scratch/exchange/status" ] || { echo "rdma rig: the guest did not finish" >&2 && return 2; }
    return "$(cat "$scratch/exchange/status")"
}
