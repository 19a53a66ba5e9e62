"""What only a fleet's owner can do."""

import secrets

import psycopg2


def connect(cluster, database="postgres"):
    connection = psycopg2.connect(host=cluster.folder / "coordinator/postgres/cluster", user="fleet", dbname=database)
    connection.autocommit = True
    return connection.cursor()


def new_token(cluster, role, name=None):
    return cluster.admin("token", "create", name or secrets.token_hex(4), "--role", role).out.strip()
