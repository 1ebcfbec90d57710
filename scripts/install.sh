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
archive=$release/libbufferkdtree.a
symbols=$(cat "$source/c_tests/exported_symbols.txt")

case $prefix in /*) ;; *) fail "PREFIX must be an absolute path, got $prefix" ;; esac
[ -f "$archive" ] || fail "$archive is missing: run 'cargo build --release'"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Cargo's shared library has no versioned name, so that programs linked against the build folder
# find it. The installed one is linked from the archive, with the same exports.
# shellcheck disable=SC2046,SC2086
if [ "$(uname)" = Darwin ]; then
    link=libbufferkdtree.dylib major_link=libbufferkdtree.$major.dylib
    shared=libbufferkdtree.$version.dylib soname=@rpath/$major_link
    rpath=' -Wl,-rpath,${libdir}' advice=
    printf '_%s\n' $symbols >"$work/exports"
    ${CC:-cc} -dynamiclib -o "$work/$shared" "-Wl,-install_name,$soname" \
        "-Wl,-current_version,$version" "-Wl,-exported_symbols_list,$work/exports" \
        $(printf -- '-Wl,-u,_%s ' $symbols) -Wl,-dead_strip ${LDFLAGS:-} "$archive"
else
    link=libbufferkdtree.so major_link=libbufferkdtree.so.$major
    shared=libbufferkdtree.so.$version soname=$major_link
    rpath= advice="If programs do not find $soname, run ldconfig or add $prefix/lib to LD_LIBRARY_PATH"
    echo "{ global: $(printf '%s; ' $symbols) local: *; };" >"$work/exports"
    ${CC:-cc} -shared -o "$work/$shared" "-Wl,-soname,$soname" \
        "-Wl,--version-script=$work/exports" $(printf -- '-Wl,-u,%s ' $symbols) \
        -Wl,--gc-sections,--strip-debug,-z,defs,-z,relro,-z,now,-z,noexecstack ${LDFLAGS:-} \
        "$archive" -Wl,--as-needed -lpthread -ldl -lm
fi

cat >"$work/bufferkdtree.pc" <<EOF
prefix=$(printf '%s' "$prefix" | sed 's/ /\\ /g')
libdir=\${prefix}/lib
includedir=\${prefix}/include
compatdir=\${includedir}/bufferkdtree

Name: bufferkdtree
Description: Exact k-nearest-neighbour search for massive batches
Version: $version
Cflags: -I\${includedir}
Libs: -L\${libdir}$rpath -lbufferkdtree
Libs.private: -lpthread -ldl -lm
EOF

for file in bufferkdtree-config.cmake bufferkdtree-config-version.cmake; do
    sed "s/@VERSION@/$version/; s/@MAJOR@/$major/; s/@SHARED@/$shared/; s|@SONAME@|$soname|" \
        "$source/scripts/cmake/$file.in" >"$work/$file"
done

mkdir -p "$root/include/bufferkdtree/include" "$root/lib/pkgconfig" "$root/lib/cmake/bufferkdtree"
install -m 644 "$source"/include/bufferkdtree.h* "$root/include"
install -m 644 "$source"/include/compat/*.h "$root/include/bufferkdtree"
install -m 644 "$source"/include/compat/include/*.h "$root/include/bufferkdtree/include"
install -m 644 "$archive" "$root/lib"
install -m 755 "$work/$shared" "$root/lib"
ln -sf "$shared" "$root/lib/$major_link"
ln -sf "$major_link" "$root/lib/$link"
install -m 644 "$work/bufferkdtree.pc" "$root/lib/pkgconfig"
install -m 644 "$work"/*.cmake "$root/lib/cmake/bufferkdtree"

echo "Installed bufferkdtree $version in $root"
[ -n "${DESTDIR:-}" ] || [ -z "$advice" ] || echo "$advice"
