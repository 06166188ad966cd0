---
# One run of mail.cpp, built by clang 22.1.8, as `llvm-profdata show --memory` prints it, with names in place of GUIDs.
HeapProfileRecords:
  - GUID:            _Z9copy_textPKc
    CallSites:
      - Frames:
          - { Function: _Z9copy_textPKc, LineOffset: 1, Column: 16, IsInlineFrame: false }
  - GUID:            _Z14keep_for_auditv
    CallSites:
      - Frames:
          - { Function: _Z14keep_for_auditv, LineOffset: 1, Column: 3, IsInlineFrame: false }
  - GUID:            _Z6renderP7MessageiPFvRS_E
    CallSites:
      - Frames:
          - { Function: _Z6renderP7MessageiPFvRS_E, LineOffset: 1, Column: 35, IsInlineFrame: false }
  - GUID:            _Z8allocatei
    AllocSites:
      - Callstack:
          - { Function: _Z8allocatei, LineOffset: 1, Column: 16, IsInlineFrame: false }
          - { Function: _Z9copy_textPKc, LineOffset: 1, Column: 16, IsInlineFrame: false }
          - { Function: _Z5storeR7MessagePKc, LineOffset: 0, Column: 76, IsInlineFrame: false }
          - { Function: _Z7deliverv, LineOffset: 1, Column: 3, IsInlineFrame: false }
          - { Function: main, LineOffset: 9, Column: 5, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      16000
          TotalSize:       4096000
          TotalLifetime:   4999742329
          TotalLifetimeAccessDensity: 896000
      - Callstack:
          - { Function: _Z8allocatei, LineOffset: 1, Column: 16, IsInlineFrame: false }
          - { Function: _Z9copy_textPKc, LineOffset: 1, Column: 16, IsInlineFrame: false }
          - { Function: _Z5storeR7MessagePKc, LineOffset: 0, Column: 76, IsInlineFrame: false }
          - { Function: _Z14keep_for_auditv, LineOffset: 1, Column: 3, IsInlineFrame: false }
          - { Function: main, LineOffset: 10, Column: 5, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      16000
          TotalSize:       4096000
          TotalLifetime:   4999742320
          TotalLifetimeAccessDensity: 0
      - Callstack:
          - { Function: _Z8allocatei, LineOffset: 1, Column: 16, IsInlineFrame: false }
          - { Function: _Z9copy_textPKc, LineOffset: 1, Column: 16, IsInlineFrame: false }
          - { Function: _Z7as_htmlR7Message, LineOffset: 0, Column: 58, IsInlineFrame: false }
          - { Function: _Z6renderP7MessageiPFvRS_E, LineOffset: 1, Column: 35, IsInlineFrame: false }
          - { Function: main, LineOffset: 12, Column: 7, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      1600
          TotalSize:       409600
          TotalLifetime:   499974241
          TotalLifetimeAccessDensity: 131200
      - Callstack:
          - { Function: _Z8allocatei, LineOffset: 1, Column: 16, IsInlineFrame: false }
          - { Function: _Z9copy_textPKc, LineOffset: 1, Column: 16, IsInlineFrame: false }
          - { Function: _Z7as_textR7Message, LineOffset: 0, Column: 58, IsInlineFrame: false }
          - { Function: _Z6renderP7MessageiPFvRS_E, LineOffset: 1, Column: 35, IsInlineFrame: false }
          - { Function: main, LineOffset: 13, Column: 7, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      1600
          TotalSize:       409600
          TotalLifetime:   499974239
          TotalLifetimeAccessDensity: 89600
      - Callstack:
          - { Function: _Z8allocatei, LineOffset: 1, Column: 16, IsInlineFrame: false }
          - { Function: _Z9copy_textPKc, LineOffset: 1, Column: 16, IsInlineFrame: false }
          - { Function: _Z7as_textR7Message, LineOffset: 0, Column: 58, IsInlineFrame: false }
          - { Function: _Z6renderP7MessageiPFvRS_E, LineOffset: 1, Column: 35, IsInlineFrame: false }
          - { Function: main, LineOffset: 15, Column: 27, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      4000
          TotalSize:       1024000
          TotalLifetime:   1249935580
          TotalLifetimeAccessDensity: 0
  - GUID:            main
    CallSites:
      - Frames:
          - { Function: main, LineOffset: 9, Column: 5, IsInlineFrame: false }
      - Frames:
          - { Function: main, LineOffset: 10, Column: 5, IsInlineFrame: false }
      - Frames:
          - { Function: main, LineOffset: 12, Column: 7, IsInlineFrame: false }
      - Frames:
          - { Function: main, LineOffset: 13, Column: 7, IsInlineFrame: false }
      - Frames:
          - { Function: main, LineOffset: 15, Column: 27, IsInlineFrame: false }
  - GUID:            _Z7deliverv
    CallSites:
      - Frames:
          - { Function: _Z7deliverv, LineOffset: 1, Column: 3, IsInlineFrame: false }
  - GUID:            _Z5storeR7MessagePKc
    CallSites:
      - Frames:
          - { Function: _Z5storeR7MessagePKc, LineOffset: 0, Column: 76, IsInlineFrame: false }
  - GUID:            _Z7as_textR7Message
    CallSites:
      - Frames:
          - { Function: _Z7as_textR7Message, LineOffset: 0, Column: 58, IsInlineFrame: false }
  - GUID:            _Z7as_htmlR7Message
    CallSites:
      - Frames:
          - { Function: _Z7as_htmlR7Message, LineOffset: 0, Column: 58, IsInlineFrame: false }
...
