#!/bin/sh
# Installs the release build's C interface under $DESTDIR$PREFIX: headers, both libraries, and the
# pkg-config and CMake packages. It runs no cargo, so it also works under sudo.
set -eu
umask 022

fail() {
    echo "install: $1" >&2
    exit 1
}

source=$(cd "$(dirname "$0")/.." && pwd)
release=$source/target/release
prefix=${PREFIX:-/usr/local}
root=${DESTDIR:-}$prefix
version=$(sed -n '/^version = /{s/.*"\(.*\)"/\1/p;q;}' "$source/Cargo.toml")
major=${version%%.*}
shared=libbufferkdtree.so

case $prefix in /*) ;; *) fail "PREFIX must be an absolute path, got $prefix" ;; esac
[ "$(uname)" != Darwin ] || fail "this needs ELF libraries; on macOS link against $release"
[ -f "$release/$shared" ] || fail "$release/$shared is missing: run 'cargo build --release'"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Cargo's shared library has no SONAME, so that programs linked against the build folder find it
# under its plain name. The installed one is linked from the archive, with the same exports.
symbols=$("${NM:-nm}" --dynamic --defined-only "$release/$shared" | sed 's/.* //')
[ -n "$symbols" ] || fail "found no symbols in $release/$shared"
# shellcheck disable=SC2086
{
    echo "{ global: $(printf '%s; ' $symbols) local: *; };" >"$work/exports"
    ${CC:-cc} -shared -o "$work/$shared.$version" "-Wl,-soname,$shared.$major" \
        "-Wl,--version-script=$work/exports" $(printf -- '-Wl,-u,%s ' $symbols) \
        -Wl,--gc-sections,--strip-debug,-z,defs,-z,relro,-z,now,-z,noexecstack ${LDFLAGS:-} \
        "$release/libbufferkdtree.a" -Wl,--as-needed -lpthread -ldl -lm
}

cat >"$work/bufferkdtree.pc" <<EOF
prefix=$(printf '%s' "$prefix" | sed 's/ /\\ /g')
libdir=\${prefix}/lib
includedir=\${prefix}/include
compatdir=\${includedir}/bufferkdtree

Name: bufferkdtree
Description: Exact k-nearest-neighbour search for massive batches
Version: $version
Cflags: -I\${includedir}
Libs: -L\${libdir} -lbufferkdtree
Libs.private: -lpthread -ldl -lm
EOF

for file in bufferkdtree-config.cmake bufferkdtree-config-version.cmake; do
    sed "s/@VERSION@/$version/; s/@MAJOR@/$major/" "$source/scripts/cmake/$file.in" >"$work/$file"
done

mkdir -p "$root/include/bufferkdtree/include" "$root/lib/pkgconfig" "$root/lib/cmake/bufferkdtree"
install -m 644 "$source/include/bufferkdtree.h" "$root/include"
install -m 644 "$source"/include/compat/*.h "$root/include/bufferkdtree"
install -m 644 "$source"/include/compat/include/*.h "$root/include/bufferkdtree/include"
install -m 644 "$release/libbufferkdtree.a" "$root/lib"
install -m 755 "$work/$shared.$version" "$root/lib"
ln -sf "$shared.$version" "$root/lib/$shared.$major"
ln -sf "$shared.$major" "$root/lib/$shared"
install -m 644 "$work/bufferkdtree.pc" "$root/lib/pkgconfig"
install -m 644 "$work"/*.cmake "$root/lib/cmake/bufferkdtree"

echo "Installed bufferkdtree $version in $root"
[ -n "${DESTDIR:-}" ] || echo "If programs do not find $shared.$major, run ldconfig or add $prefix/lib to LD_LIBRARY_PATH"
