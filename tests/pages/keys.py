"""Make and revoke a running service's keys without the cost of starting the command line."""


def change_keys(service, action, *arguments):
    database = service.database()
    try:
        with database.write() as session:
            return action(session, *arguments)
    finally:
        database.engine.dispose()
