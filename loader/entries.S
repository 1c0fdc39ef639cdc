/* The loader's exported functions. Each jumps through its Slot (bind.c), and leaves the registers, the stack and the
 * return address as its caller set them. At first a slot leads to code that has bind_slot() fill it. */

/* clang-format off */
#if defined(__x86_64__)

#include <cet.h>

.macro jump_through slot
  _CET_ENDBR
  jmp *\slot(%rip)
.endm

.macro bind slot
  _CET_ENDBR
  lea \slot(%rip), %r11
  jmp bind_and_jump
.endm

  .text
bind_and_jump:
  .cfi_startproc
  .irp register, rdi, rsi, rdx, rcx, r8, r9
  push %\register
  .cfi_adjust_cfa_offset 8
  .endr
  sub $72, %rsp
  .cfi_adjust_cfa_offset 72
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movq %xmm\n, 8 * \n(%rsp)
  .endr
  mov %r11, %rdi
  call bind_slot
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movq 8 * \n(%rsp), %xmm\n
  .endr
  add $72, %rsp
  .cfi_adjust_cfa_offset -72
  .irp register, r9, r8, rcx, rdx, rsi, rdi
  pop %\register
  .cfi_adjust_cfa_offset -8
  .endr
  jmp *%rax
  .cfi_endproc

#elif defined(__aarch64__)

.macro jump_through slot
  adrp x16, \slot
  ldr x16, [x16, :lo12:\slot]
  br x16
.endm

.macro bind slot
  adrp x17, \slot
  add x17, x17, :lo12:\slot
  b bind_and_jump
.endm

  .text
bind_and_jump:
  .cfi_startproc
  stp x29, x30, [sp, -144]!
  .cfi_def_cfa_offset 144
  .cfi_offset x29, -144
  .cfi_offset x30, -136
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  str x\n, [sp, 16 + 8 * \n]
  str d\n, [sp, 80 + 8 * \n]
  .endr
  mov x0, x17
  bl bind_slot
  mov x16, x0
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  ldr x\n, [sp, 16 + 8 * \n]
  ldr d\n, [sp, 80 + 8 * \n]
  .endr
  ldp x29, x30, [sp], 144
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
  br x16
  .cfi_endproc

#else
#error "libdpm's loader is written for x86-64 and AArch64"
#endif

.macro entry binding, name
  .text
  .balign 8
  \binding \name
  .type \name, %function
\name:
  .cfi_startproc
  jump_through .Lslot_\name
.Lfirst_call_\name:
  bind .Lslot_\name
  .cfi_endproc
  .size \name, . - \name

  .section .rodata
.Lname_\name:
  .asciz "\name"

  .data
  .balign 8
.Lslot_\name:
  .quad .Lfirst_call_\name, .Lname_\name
.endm

#include "entries.inc"

  .section .note.GNU-stack, "", %progbits
