"""smolagents' CodeAgent, in process and with its console log off."""

from job import KEY, TASK, Job
from smolagents import CodeAgent, LogLevel, OpenAIModel

job = Job()
inputs = job.begin()
model = OpenAIModel("scripted", api_base=job.url, api_key=KEY)
agent = CodeAgent([], model, max_steps=job.steps, verbosity_level=LogLevel.OFF)
job.finish(agent.run(TASK, additional_args=inputs))
