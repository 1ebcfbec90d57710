/* What the scenarios use of POSIX, and MinGW lacks. Each of their sources starts with this. */
#define setenv(name, value, overwrite) _putenv_s(name, value)
#define unsetenv(name) _putenv_s(name, "")
