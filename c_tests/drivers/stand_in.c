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
 *   LATE        that refusal comes only at a "launch", or in the status of its "event"
 *   CODE        the error code of that refusal
 *   FAULT       the first launch of this kernel with over 1,000 work-items kills its context
 *   NO_NULL     a null pointer reaches a kernel as a buffer of set bits
 *   STUB        no kernel runs, and new buffers hold plausible keys and rows
 *   WATCH       prints each read and each wait, and whether the word at this address is still zero
 *   SLOW        a launch of this kernel with over 1,000 work-items takes half a second more
 *   CRASH       a launch of this kernel ends the process
 *   HANG        listing the platforms ("list"), a compilation ("build") or a launch of this kernel
 *               sends the process SIGUSR1, and never returns
 *   SIGNALS     each step that may load a compiler replaces the handler of SIGUSR2
 *   PAUSE       a compilation sends the process SIGUSR1, and waits for a byte on this descriptor
 *   TRACE       prints the listing of platforms, each context, kernel and refusal, and each launch
 *               with its work-items and its last integer argument, and each pinned buffer */
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void *Object;

enum { OUT_OF_MEMORY = -4, OUT_OF_RESOURCES = -5, NO_PROFILING = -7, EVENT_FAILED = -14 };
enum { GPU = 4, IN_HOST_MEMORY = 16, COPY_FROM_HOST = 32, MARKER = 0x11fe };
enum { QUEUE_CONTEXT = 0x1090, COMMAND = 0x11d1, STATUS = 0x11d3, EVENT_CONTEXT = 0x11d4 };
enum { TYPE = 0x1000, UNITS = 0x1002, EXTENSIONS = 0x1030, UNIFIED = 0x1035, UUID = 0x106a };
enum { MEMORY_FLAGS = 0x1101, MEMORY_SIZE = 0x1102, SOURCE = 0x1164, KERNEL_NAME = 0x1190 };

Object clCreateBuffer(Object, uint64_t, size_t, void *, int *);
int clGetMemObjectInfo(Object, unsigned, size_t, void *, size_t *);
int clGetProgramInfo(Object, unsigned, size_t, void *, size_t *);
int clGetKernelInfo(Object, unsigned, size_t, void *, size_t *);
int clGetCommandQueueInfo(Object, unsigned, size_t, void *, size_t *);
int clEnqueueMarkerWithWaitList(Object, unsigned, const Object *, Object *);

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define ASKED(name) getenv("STAND_IN_" #name)
#define IS(name, value) (ASKED(name) && !strcmp(ASKED(name), value))
#define TRACE(...) (ASKED(TRACE) ? fprintf(stderr, __VA_ARGS__) : 0)

static Object devices[8], latest_context, dead_context;
static long allocated;
static __thread unsigned last_integer;

static void hang_if_asked(const char *step) {
    if (!IS(HANG, step)) return;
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
    latest_context = REAL(clCreateContext)(properties, count, members, notify, data, status);
    if (latest_context == dead_context) dead_context = NULL;
    return latest_context;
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
    if (IS(TIMES, "none")) return NO_PROFILING;
    int status = REAL(clGetEventProfilingInfo)(event, what, room, into, needed);
    if (ASKED(TIMES) && !status && into) *(uint64_t *)into /= atoll(ASKED(TIMES));
    return status;
}

static int exceeds_free_memory(long more) {
    int exceeds = ASKED(FREE) && __sync_add_and_fetch(&allocated, 0) + more > atol(ASKED(FREE));
    if (exceeds) TRACE("refuse\n");
    return exceeds;
}

static int refusal(void) { return ASKED(CODE) ? atoi(ASKED(CODE)) : OUT_OF_MEMORY; }

static Object filled_buffer(Object context, int byte, size_t size, int *status) {
    void *bytes = memset(malloc(size), byte, size);
    Object buffer = REAL(clCreateBuffer)(context, COPY_FROM_HOST, size, bytes, status);
    free(bytes);
    return buffer;
}

Object clCreateBuffer(Object context, uint64_t flags, size_t size, void *host, int *status) {
    long on_device = flags & IN_HOST_MEMORY ? 0 : size;
    if (context == dead_context || (!ASKED(LATE) && exceeds_free_memory(on_device))) {
        *status = context == dead_context ? OUT_OF_RESOURCES : refusal();
        return NULL;
    }
    if (!on_device) TRACE("pin %zu\n", size);
    __sync_add_and_fetch(&allocated, on_device);
    if (ASKED(STUB) && on_device) return filled_buffer(context, 0x3f, size, status);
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
    int status;
    if (size == sizeof last_integer) memcpy(&last_integer, value, size);
    if (ASKED(NO_NULL) && size == sizeof(Object) && !*(const Object *)value) {
        Object set_bits = filled_buffer(latest_context, 0xff, 4096, &status);
        return REAL(clSetKernelArg)(kernel, position, size, &set_bits);
    }
    return REAL(clSetKernelArg)(kernel, position, size, value);
}

static Object context_of(Object queue) {
    Object context;
    clGetCommandQueueInfo(queue, QUEUE_CONTEXT, sizeof context, &context, NULL);
    return context;
}

/* A launch that does not run is replaced by a marker. */
int clEnqueueNDRangeKernel(Object queue, Object kernel, unsigned axes, const size_t *offset,
                           const size_t *items, const size_t *group, unsigned waits,
                           Object *awaited, Object *event) {
    static int has_faulted;
    char name[64];
    clGetKernelInfo(kernel, KERNEL_NAME, sizeof name, name, NULL);
    if (context_of(queue) == dead_context) return OUT_OF_RESOURCES;
    if (exceeds_free_memory(0))
        return IS(LATE, "event") ? clEnqueueMarkerWithWaitList(queue, 0, NULL, event) : refusal();
    TRACE("launch %s %zu %u\n", name, *items, last_integer);
    if (IS(CRASH, name)) _exit(70);
    hang_if_asked(name);
    if (IS(SLOW, name) && *items > 1000) usleep(500000);
    if (IS(FAULT, name) && *items > 1000 && !has_faulted++) dead_context = context_of(queue);
    if (ASKED(STUB)) return clEnqueueMarkerWithWaitList(queue, 0, NULL, event);
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, axes, offset, items, group, waits, awaited,
                                        event);
}

static void watch(const char *call) {
    if (!ASKED(WATCH)) return;
    const volatile int *word = (const int *)strtoull(ASKED(WATCH), NULL, 0);
    fprintf(stderr, "%s %s\n", call, *word ? "written" : "zero");
}

int clEnqueueWriteBuffer(Object queue, Object buffer, unsigned blocks, size_t offset, size_t size,
                         const void *from, unsigned waits, Object *awaited, Object *event) {
    if (context_of(queue) == dead_context) return OUT_OF_RESOURCES;
    return REAL(clEnqueueWriteBuffer)(queue, buffer, blocks, offset, size, from, waits, awaited,
                                      event);
}

int clEnqueueReadBuffer(Object queue, Object buffer, unsigned blocks, size_t offset, size_t size,
                        void *into, unsigned waits, Object *awaited, Object *event) {
    if (context_of(queue) == dead_context) return OUT_OF_RESOURCES;
    watch(blocks ? "blocking read" : "read");
    int status =
        REAL(clEnqueueReadBuffer)(queue, buffer, blocks, offset, size, into, waits, awaited, event);
    /* One word is the number of queries that wait for another round. */
    if (ASKED(STUB) && blocks && size == sizeof(uint32_t)) memset(into, 0, size);
    return status;
}

int clGetEventInfo(Object event, unsigned what, size_t room, void *into, size_t *needed) {
    unsigned command;
    REAL(clGetEventInfo)(event, COMMAND, sizeof command, &command, NULL);
    if (IS(LATE, "event") && what == STATUS && command == MARKER)
        return answer((int[]){refusal()}, sizeof(int), into, needed);
    return REAL(clGetEventInfo)(event, what, room, into, needed);
}

int clWaitForEvents(unsigned count, Object *events) {
    Object context;
    int state;
    watch("wait");
    int status = REAL(clWaitForEvents)(count, events);
    clGetEventInfo(*events, EVENT_CONTEXT, sizeof context, &context, NULL);
    clGetEventInfo(*events, STATUS, sizeof state, &state, NULL);
    if (context == dead_context) return OUT_OF_RESOURCES;
    return state < 0 ? EVENT_FAILED : status;
}
