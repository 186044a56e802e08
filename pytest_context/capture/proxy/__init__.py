"""A server on loopback, through which an agent in another process is observed.

1. `routes` gives a test or a trial a URL for each of the `providers`. The `addresses` of these URLs
   start with a random token, which says whose call it is and where it goes. `environment` puts
   them in the variables that clients read.
2. The `server` reads each `incoming` request, and hands it to a `relay`.
3. The relay gives it to the observation, as the patches do with a call in this process. It then
   sends the `client` the replayed response, or passes the `upstream` one on as it arrives.
"""

# Taken as a test's observation begins, before a fixture of vcrpy's can replace them.
from http.client import HTTPConnection as HTTPConnection
from http.client import HTTPSConnection as HTTPSConnection
