"""The routes under `/v1`. They check who asks and pass the request on: none of them decides."""
