"""rlms in process, or with its kernel. The kernel reads frames from files: `custom_tools` sends hex."""

from pathlib import Path

from job import KEY, TASK, Job

from rlm import RLM

job = Job()
inputs = job.begin()
if job.route == "in-process":
    where = {"custom_tools": inputs}
else:
    setup = []
    for name, frame in inputs.items():
        path = str(Path(name).absolute())
        getattr(frame, f"to_{job.route}")(path)
        setup.append(f"import pandas as pd; {name} = pd.read_{job.route}({path!r})")
    kernel = {"kernel_mode": "subprocess", "setup_code": "\n".join(setup)}
    where = {"environment": "ipython", "environment_kwargs": kernel}
backend = {"model_name": "scripted", "base_url": job.url, "api_key": KEY}
job.finish(RLM(backend_kwargs=backend, max_iterations=job.steps, **where).completion(TASK).response)
