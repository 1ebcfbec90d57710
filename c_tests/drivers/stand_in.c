/* A stand-in for the OpenCL loader, to be named in OPENCL_DYLIB_PATH. It forwards to the real one,
 * and misbehaves as these variables ask. Each name starts with STAND_IN_.
 *
 *   GPU         every device is a GPU with this many compute units
 *   INTEGRATED  only the devices up to this number share the host's memory
 *   TWICE       the first platform is listed twice, and its devices have UUIDs
 *   VENDORS     the folder of .icd files, in place of the system's
 *   HIDE        devices lack this extension
 *   UNFUSED     fma rounds twice in the programs that contain this text
 *   FLUSH       programs with an fma flush subnormals, although the device denies it
 *   TIMES       event times are "none", or divided by this number
 *   FREE        allocations are refused beyond this many bytes in all
 *   LATE        that refusal comes only at a launch
 *   SLOW        a launch of this kernel with over 1,000 work-items takes half a second more
 *   CRASH       a launch of this kernel ends the process
 *   HANG        listing the platforms ("list"), a compilation ("build") or a launch of this kernel
 *               sends the process SIGUSR1, and never returns
 *   SIGNALS     each step that may load a compiler replaces the handler of SIGUSR2
 *   PAUSE       a compilation sends the process SIGUSR1, and waits for a byte on this descriptor
 *   TRACE       prints the listing of platforms, each context, kernel and refusal, and each launch
 *               with its work-items and its last integer argument */
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void *Object;

enum { OUT_OF_MEMORY = -4, NO_PROFILING = -7, GPU = 4, IN_HOST_MEMORY = 16 };
enum { TYPE = 0x1000, UNITS = 0x1002, EXTENSIONS = 0x1030, UNIFIED = 0x1035, UUID = 0x106a };
enum { MEMORY_FLAGS = 0x1101, MEMORY_SIZE = 0x1102, SOURCE = 0x1164, KERNEL_NAME = 0x1190 };

int clGetMemObjectInfo(Object, unsigned, size_t, void *, size_t *);
int clGetProgramInfo(Object, unsigned, size_t, void *, size_t *);
int clGetKernelInfo(Object, unsigned, size_t, void *, size_t *);

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define ASKED(name) getenv("STAND_IN_" #name)
#define TRACE(...) (ASKED(TRACE) ? fprintf(stderr, __VA_ARGS__) : 0)

static Object devices[8];
static long allocated;
static __thread unsigned last_integer;

static void hang_if_asked(const char *step) {
    if (!ASKED(HANG) || strcmp(step, ASKED(HANG))) return;
    kill(getpid(), SIGUSR1);
    for (;;) pause();
}

static void swallow(int signal) { (void)signal; }

static void take_a_signal_if_asked(void) {
    if (ASKED(SIGNALS)) signal(SIGUSR2, swallow);
}

int clGetPlatformIDs(unsigned room, Object *platforms, unsigned *count) {
    TRACE("list platforms\n");
    take_a_signal_if_asked();
    hang_if_asked("list");
    if (ASKED(VENDORS)) setenv("OCL_ICD_VENDORS", ASKED(VENDORS), 1);
    int status = REAL(clGetPlatformIDs)(room, platforms, count);
    if (ASKED(VENDORS)) unsetenv("OCL_ICD_VENDORS");
    if (ASKED(TWICE) && count) *count = 2;
    if (ASKED(TWICE) && room > 1) platforms[1] = platforms[0];
    return status;
}

int clGetDeviceIDs(Object platform, uint64_t type, unsigned room, Object *found, unsigned *count) {
    int status = REAL(clGetDeviceIDs)(platform, type, room, found, count);
    if (!status && found && room <= 8) memcpy(devices, found, room * sizeof *found);
    return status;
}

static int answer(const void *value, size_t size, void *into, size_t *needed) {
    if (into) memcpy(into, value, size);
    if (needed) *needed = size;
    return 0;
}

int clGetDeviceInfo(Object device, unsigned what, size_t room, void *into, size_t *needed) {
    if (ASKED(TWICE) && what == EXTENSIONS) return answer("cl_khr_device_uuid", 19, into, needed);
    if (ASKED(TWICE) && what == UUID) return answer((Object[]){device, device}, 16, into, needed);
    int status = REAL(clGetDeviceInfo)(device, what, room, into, needed);
    if (status || !into) return status;
    if (ASKED(GPU) && what == TYPE) *(uint64_t *)into = GPU;
    if (ASKED(GPU) && what == UNITS) *(unsigned *)into = atoi(ASKED(GPU));
    if (ASKED(INTEGRATED) && what == UNIFIED) {
        *(unsigned *)into = 0;
        for (int i = 0; i <= atoi(ASKED(INTEGRATED)); i++) *(unsigned *)into |= device == devices[i];
    }
    char *hidden = ASKED(HIDE) && what == EXTENSIONS ? strstr(into, ASKED(HIDE)) : NULL;
    if (hidden) memset(hidden, ' ', strlen(ASKED(HIDE)));
    return 0;
}

Object clCreateContext(const intptr_t *properties, unsigned count, const Object *members,
                       void *notify, void *data, int *status) {
    TRACE("start device %d\n", *members != devices[0]);
    take_a_signal_if_asked();
    return REAL(clCreateContext)(properties, count, members, notify, data, status);
}

int clReleaseContext(Object context) {
    TRACE("release context\n");
    return REAL(clReleaseContext)(context);
}

Object clCreateProgramWithSource(Object context, unsigned count, const char **texts,
                                 const size_t *lengths, int *status) {
    if (!ASKED(UNFUSED) || !memmem(*texts, *lengths, ASKED(UNFUSED), strlen(ASKED(UNFUSED))))
        return REAL(clCreateProgramWithSource)(context, count, texts, lengths, status);
    const char *both[] = {"#undef fma\n#define fma(a, b, c) ((a) * (b) + (c))\n", *texts};
    size_t both_lengths[] = {strlen(both[0]), *lengths};
    return REAL(clCreateProgramWithSource)(context, 2, both, both_lengths, status);
}

int clBuildProgram(Object program, unsigned count, Object *targets, const char *options,
                   void *notify, void *data) {
    char source[1 << 16] = "", all[200];
    hang_if_asked("build");
    take_a_signal_if_asked();
    if (ASKED(PAUSE) && (kill(getpid(), SIGUSR1) || read(atoi(ASKED(PAUSE)), all, 1) < 0)) abort();
    clGetProgramInfo(program, SOURCE, sizeof source, source, NULL);
    int flushes = ASKED(FLUSH) && strstr(source, "fma(");
    snprintf(all, sizeof all, "%s%s", options, flushes ? " -cl-denorms-are-zero" : "");
    return REAL(clBuildProgram)(program, count, targets, all, notify, data);
}

int clGetEventProfilingInfo(Object event, unsigned what, size_t room, void *into, size_t *needed) {
    if (ASKED(TIMES) && !strcmp(ASKED(TIMES), "none")) return NO_PROFILING;
    int status = REAL(clGetEventProfilingInfo)(event, what, room, into, needed);
    if (ASKED(TIMES) && !status && into) *(uint64_t *)into /= atoll(ASKED(TIMES));
    return status;
}

static int exceeds_free_memory(long more) {
    int exceeds = ASKED(FREE) && __sync_add_and_fetch(&allocated, 0) + more > atol(ASKED(FREE));
    if (exceeds) TRACE("refuse\n");
    return exceeds;
}

Object clCreateBuffer(Object context, uint64_t flags, size_t size, void *host, int *status) {
    long on_device = flags & IN_HOST_MEMORY ? 0 : size;
    if (!ASKED(LATE) && exceeds_free_memory(on_device)) {
        *status = OUT_OF_MEMORY;
        return NULL;
    }
    __sync_add_and_fetch(&allocated, on_device);
    return REAL(clCreateBuffer)(context, flags, size, host, status);
}

int clReleaseMemObject(Object memory) {
    uint64_t flags;
    size_t size;
    clGetMemObjectInfo(memory, MEMORY_FLAGS, sizeof flags, &flags, NULL);
    clGetMemObjectInfo(memory, MEMORY_SIZE, sizeof size, &size, NULL);
    if (!(flags & IN_HOST_MEMORY)) __sync_sub_and_fetch(&allocated, size);
    return REAL(clReleaseMemObject)(memory);
}

Object clCreateKernel(Object program, const char *name, int *status) {
    TRACE("create %s\n", name);
    return REAL(clCreateKernel)(program, name, status);
}

int clSetKernelArg(Object kernel, unsigned position, size_t size, const void *value) {
    if (size == sizeof last_integer) memcpy(&last_integer, value, size);
    return REAL(clSetKernelArg)(kernel, position, size, value);
}

int clEnqueueNDRangeKernel(Object queue, Object kernel, unsigned axes, const size_t *offset,
                           const size_t *items, const size_t *group, unsigned waits,
                           Object *awaited, Object *event) {
    char name[64];
    clGetKernelInfo(kernel, KERNEL_NAME, sizeof name, name, NULL);
    if (exceeds_free_memory(0)) return OUT_OF_MEMORY;
    TRACE("launch %s %zu %u\n", name, *items, last_integer);
    if (ASKED(CRASH) && !strcmp(name, ASKED(CRASH))) _exit(70);
    hang_if_asked(name);
    if (ASKED(SLOW) && !strcmp(name, ASKED(SLOW)) && *items > 1000) usleep(500000);
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, axes, offset, items, group, waits, awaited,
                                        event);
}
