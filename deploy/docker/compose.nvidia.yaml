# Gives the agent this machine's NVIDIA GPUs, through the NVIDIA Container Toolkit.
services:
  agent:
    # The toolkit covers part of /proc, and the kernel gives a sandbox its own only while a whole one is mounted
    # somewhere. The agent's account cannot enter /root.
    volumes: ["/proc:/root/proc"]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu, compute, utility] }
