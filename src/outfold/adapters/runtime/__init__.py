"""What surrounds a flow on this machine: the workspace, its servers, progress and output."""
