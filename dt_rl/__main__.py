from dt_rl.cli import main

raise SystemExit(main())
