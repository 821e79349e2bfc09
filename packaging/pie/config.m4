dnl Lets phpize, and so PIE, drive Cargo.
PHP_ARG_ENABLE([delayer], [whether to build Delayer], [AS_HELP_STRING([--enable-delayer], [Build Delayer])], [yes])

AC_PATH_PROG([CARGO], [cargo], [], [$PATH:$HOME/.cargo/bin])
AS_IF([test -z "$CARGO"], [AC_MSG_ERROR([Delayer is written in Rust: install Cargo from https://rustup.rs])])
AC_PATH_PROG([DELAYER_PHP_CONFIG], [$PHP_CONFIG], [$PHP_CONFIG])
PHP_MODULES='$(phplibdir)/delayer.so'
PHP_ADD_BUILD_DIR([modules])
PHP_SUBST([CARGO])
PHP_SUBST([DELAYER_PHP_CONFIG])
PHP_ADD_MAKEFILE_FRAGMENT([$abs_srcdir/Makefile.frag], [$abs_srcdir], [$abs_builddir])
