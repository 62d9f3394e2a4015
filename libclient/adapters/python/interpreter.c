#include "libclient/adapters/python/interpreter.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "proto/base/text.h"

/* How much of each structure is copied: enough for every layout. */
#define STATE_BYTES 184
#define FRAME_BYTES 112
#define CODE_BYTES 160
#define PTHREAD_BYTES 1024

#define OWNER_INTERPRETER 3 /* a frame with this owner or a higher one stands for a call from C */
#define REFERENCE_TAG 3     /* the bits of a frame's reference to its code that are no address */
#define BYTES_MAX (1 << 20)
#define CODES_PER_READ 32

static bool interpreter_copy(struct interpreter *interpreter, uintptr_t from, void *to, size_t size)
{
    struct iovec local = {to, size};
    struct iovec remote = {(void *)from, size}; /* NOLINT(performance-no-int-to-ptr) */
    interpreter->reads++;
    return process_vm_readv(interpreter->pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static uintptr_t word_at(const uint8_t *structure, size_t offset)
{
    uintptr_t word;
    memcpy(&word, structure + offset, sizeof(word));
    return word;
}

static int32_t int_at(const uint8_t *structure, size_t offset)
{
    int32_t number;
    memcpy(&number, structure + offset, sizeof(number));
    return number;
}

bool interpreter_is_own_state(struct interpreter *interpreter)
{
    pthread_t thread;
    return interpreter_copy(interpreter,
                            interpreter->first_state + interpreter->layout->state_thread, &thread,
                            sizeof(thread)) &&
           pthread_equal(thread, pthread_self());
}

bool interpreter_find_id_offset(struct interpreter *interpreter, pthread_t other, pid_t other_id)
{
    uint8_t own[PTHREAD_BYTES], others[PTHREAD_BYTES];
    pid_t own_id = (pid_t)syscall(SYS_gettid);
    if (!interpreter_copy(interpreter, pthread_self(), own, sizeof(own)) ||
        !interpreter_copy(interpreter, other, others, sizeof(others)))
        return false;
    for (size_t at = 0; at < PTHREAD_BYTES; at += sizeof(pid_t)) {
        interpreter->id_offset = at;
        if (int_at(own, at) == own_id && int_at(others, at) == other_id)
            return true;
    }
    return false;
}

bool interpreter_next_thread(struct interpreter *interpreter, struct python_thread *thread)
{
    uint8_t before[STATE_INTERPRETER + sizeof(uintptr_t)], state[STATE_BYTES];
    uintptr_t address = interpreter->first_state;
    if (thread->state) {
        if (!interpreter_copy(interpreter, thread->state, before, sizeof(before)))
            return false;
        address = word_at(before, STATE_NEWER);
    }
    if (!address || !interpreter_copy(interpreter, address, state, sizeof(state)) ||
        (thread->state && word_at(state, STATE_INTERPRETER) != word_at(before, STATE_INTERPRETER)))
        return false;

    uintptr_t pthread = word_at(state, interpreter->layout->state_thread);
    *thread = (struct python_thread){.state = address};
    interpreter_copy(interpreter, pthread + interpreter->id_offset, &thread->id, sizeof(pid_t));
    return true;
}

/* Sets the address of each frame's code. It begins at the innermost, which changes fastest. */
static bool interpreter_read_frames(struct interpreter *interpreter, uintptr_t state,
                                    struct python_stack *stack)
{
    const struct python_layout *layout = interpreter->layout;
    size_t size = MAX(layout->frame_instruction + sizeof(uintptr_t), layout->frame_owner + 1u);
    uintptr_t address;
    if (!interpreter_copy(interpreter, state + layout->state_frame, &address, sizeof(address)) ||
        (layout->cframe_frame >= 0 &&
         !interpreter_copy(interpreter, address + layout->cframe_frame, &address, sizeof(address))))
        return false;

    /* Frames that were used again during the reading can form a circle, which would pass for a deep
     * stack. A walk in a circle comes back to `passed`. */
    uintptr_t passed = 0;
    stack->depth = 0;
    for (int read = 0; address && stack->depth < STACKS_DEPTH_MAX; read++) {
        uint8_t frame[FRAME_BYTES];
        if (address == passed || read > 2 * STACKS_DEPTH_MAX ||
            !interpreter_copy(interpreter, address, frame, size))
            return false;
        stack->outermost = address;
        passed = powerof2(read) ? address : passed;
        address = word_at(frame, layout->frame_caller);
        if (layout->frame_owner && frame[layout->frame_owner] >= OWNER_INTERPRETER)
            continue;

        uintptr_t code = word_at(frame, layout->frame_code) & ~(uintptr_t)REFERENCE_TAG;
        int64_t offset =
            layout->code_instructions
                ? (int64_t)(word_at(frame, layout->frame_instruction) - code -
                            layout->code_instructions)
                : (int64_t)int_at(frame, layout->frame_instruction) * (layout->minor < 10 ? 1 : 2);
        stack->frames[stack->depth++] = (struct python_frame){{.address = code}, offset};
    }
    return true;
}

/* Copies the code objects of `count` frames, in one system call. */
static bool interpreter_copy_codes(struct interpreter *interpreter,
                                   const struct python_frame *frames, size_t count,
                                   uint8_t codes[][CODE_BYTES])
{
    size_t size = interpreter->layout->code_lines + sizeof(uintptr_t);
    struct iovec local[CODES_PER_READ], remote[CODES_PER_READ];
    for (size_t i = 0; i < count; i++) {
        local[i] = (struct iovec){codes[i], size};
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        remote[i] = (struct iovec){(void *)frames[i].code.address, size};
    }
    interpreter->reads += count;
    return process_vm_readv(interpreter->pid, local, count, remote, count, 0) ==
           (ssize_t)(count * size);
}

bool interpreter_read_stack(struct interpreter *interpreter, uintptr_t state,
                            struct python_stack *stack)
{
    const struct python_layout *layout = interpreter->layout;
    if (!interpreter_read_frames(interpreter, state, stack))
        return false;

    size_t kept = 0;
    uint8_t codes[CODES_PER_READ][CODE_BYTES];
    for (size_t i = 0; i < stack->depth; i++) {
        struct python_frame frame = stack->frames[i];
        const uint8_t *code = codes[i % CODES_PER_READ];
        if ((i % CODES_PER_READ == 0 &&
             !interpreter_copy_codes(interpreter, &stack->frames[i],
                                     MIN(stack->depth - i, CODES_PER_READ), codes)) ||
            word_at(code, layout->header - sizeof(uintptr_t)) != interpreter->code_type)
            return false;
        frame.code.file = word_at(code, layout->code_file);
        frame.code.name = word_at(code, layout->code_name);
        frame.code.lines = word_at(code, layout->code_lines);
        frame.code.first_line = int_at(code, layout->code_first_line);

        /* The interpreter's own trampolines, as for __init__, have one string as both. */
        if (frame.code.file != frame.code.name)
            stack->frames[kept++] = frame;
    }
    stack->depth = kept;
    return true;
}

bool interpreter_read_text(struct interpreter *interpreter, uintptr_t address, struct buffer *out)
{
    const struct python_layout *layout = interpreter->layout;
    struct {
        uint64_t length, hash;
        uint32_t state;
    } head;
    if (!interpreter_copy(interpreter, address + layout->header, &head, sizeof(head)))
        return false;

    /* A long path keeps its end. */
    uint32_t flags = head.state >> layout->string_kind_bit;
    size_t width = flags & 7, length = MIN(head.length, PYTHON_TEXT_MAX);
    bool compact = flags & 8, ascii = flags & 16;
    uint8_t characters[PYTHON_TEXT_MAX * sizeof(uint32_t)];
    address += (ascii ? layout->string_ascii : layout->string_compact);
    if ((width != 1 && width != 2 && width != 4) ||
        (compact && !interpreter_copy(interpreter, address + (head.length - length) * width,
                                      characters, length * width)))
        return false;

    /* An instance of a subclass of str is not compact, and is left without a name. */
    for (size_t i = 0; compact && i < length; i++) {
        uint32_t character = 0;
        char encoded[5];
        memcpy(&character, characters + i * width, width);
        character_encode(character, encoded);
        buffer_append(out, encoded, strlen(encoded));
    }
    buffer_append(out, "", 1);
    return !out->failed;
}

bool interpreter_read_bytes(struct interpreter *interpreter, uintptr_t address, struct buffer *out)
{
    /* The size, a hash and the content follow the header. */
    uint64_t size;
    address += interpreter->layout->header;
    if (!interpreter_copy(interpreter, address, &size, sizeof(size)))
        return false;

    size = MIN(size, BYTES_MAX);
    uint8_t *content = buffer_reserve(out, size + 1);
    if (!content || !interpreter_copy(interpreter, address + 2 * sizeof(size), content, size))
        return false;
    out->size += size;
    return true;
}
