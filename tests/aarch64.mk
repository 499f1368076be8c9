# The tests on aarch64, under qemu-user.
