"""Where the report imports Policy from."""

from pmmlfi.auditing.policy import Policy as Policy
