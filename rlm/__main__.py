from rlm.cli import main

raise SystemExit(main())
