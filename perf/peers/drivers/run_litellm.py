"""The floor for any route through litellm: import it and make one call."""

import litellm
from job import KEY, TASK, Job

job = Job()
job.begin()
messages = [{"role": "user", "content": TASK}]
reply = litellm.completion("anthropic/claude-sonnet-5-5", messages, api_base=job.url, api_key=KEY)
job.finish(reply.choices[0].message.content)
