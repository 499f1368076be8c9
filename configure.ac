dnl Optional: records directories and tools in config.mak, which the Makefile includes.
AC_INIT([tensorpeek], m4_esyscmd_s([sed -n 's/^VERSION := //p' Makefile]))
AC_CONFIG_SRCDIR([include/tensorpeek.h])
AC_PROG_CC
AC_PROG_CXX
AC_CHECK_TOOL([PKG_CONFIG], [pkg-config], [false])

AC_MSG_CHECKING([for libdw 0.188, libelf, zlib, Jansson and minizip])
AS_IF([$PKG_CONFIG --exists 'libdw >= 0.188' libelf zlib jansson minizip],
      [AC_MSG_RESULT([yes])],
      [AC_MSG_RESULT([no])
       AC_MSG_ERROR([install pkg-config, libdw-dev, libelf-dev, zlib1g-dev, libjansson-dev and libminizip-dev])])
AC_CHECK_LIB([Zydis], [ZydisDecoderDecodeOperands], [:], [AC_MSG_ERROR([install Zydis 4 (libzydis-dev)])])
AC_SUBST([DEP_CFLAGS], [$($PKG_CONFIG --cflags libdw libelf zlib jansson minizip)])
AC_SUBST([DEP_LIBS], [$($PKG_CONFIG --libs libdw libelf zlib jansson minizip)])

AC_CONFIG_FILES([config.mak])
AC_OUTPUT
