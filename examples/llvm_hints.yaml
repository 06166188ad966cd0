---
HeapProfileRecords:
  - GUID: cold_new
    AllocSites:
      - Callstack:
          - { Function: cold_new, LineOffset: 1, Column: 10, IsInlineFrame: false }
        MemInfoBlock: { AllocCount: 1, TotalSize: 1000000, TotalLifetime: 900000, TotalLifetimeAccessDensity: 0 }
