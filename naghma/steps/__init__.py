"""One function a stage or command: the only place that joins the other folders and knows where files go."""
