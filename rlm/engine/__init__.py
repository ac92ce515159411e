"""The async core, which answers one question at a time in an open session.

Read it from the top. Each file imports only those that come after it:

    open_session      A session that is open: `ask`, `resume`, `execute` and `close`
    run_supervisor    Watches a run's deadline and cancel, and records how it ended
    steps/            Where a run's steps come from: a model, the plan of a rerun, or the caller
    host_calls        Answers the calls that the kernel makes to the host
    loop              Takes the next step, runs it, and has the answer judged
    run               One question in progress, and the `StepSource` protocol
    run_prompt, sub_model, children, tool_calls    The parts of a run that abilities use
    inputs/           Loads inputs and hands them to the kernel
    model_calls       One model call, counted and journalled
    resources         What all the runs of a session share
    session_kernel    Keeps the kernel in step with the journal
    recovery, kernel_placement, models, budget, listeners    Parts that need nothing else of the engine
"""
