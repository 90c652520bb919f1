"""A stand-in for the parts of Alibaba Cloud's ECS and VPC APIs that the eni role calls. It is not the real cloud."""
