//! LLVM's bitstream container, read and written.
