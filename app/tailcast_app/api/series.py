"""Evaluate an expression on the stored data."""

from fastapi import APIRouter

router = APIRouter(prefix="/v1/series", tags=["data"])
