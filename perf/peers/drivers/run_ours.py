"""Our defaults, except that a missing sandbox is an error and the run may take all its steps."""

from job import KEY, TASK, Job

from rlm import Agent, Limits, Model

job = Job()
inputs = job.begin()
name = "openai/scripted" if job.route == "direct" else "anthropic/claude-sonnet-5-5"
agent = Agent(Model(name, api_base=job.url, api_key=KEY), sandbox="required", limits=Limits(steps=job.steps))
job.finish(agent.run(TASK, inputs).output)
