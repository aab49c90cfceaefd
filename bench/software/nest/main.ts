import 'reflect-metadata';
import { Controller, Get, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';

const { hashSync } = require('bcryptjs');

@Controller()
class LoginController {
  @Get()
  login(): string {
    return hashSync('password', '$2b$12$abcdefghijklmnopqrstuv');
  }
}

@Module({ controllers: [LoginController] })
class AppModule {}

void NestFactory.create(AppModule, { logger: false }).then((app) => app.listen(Number(process.env.PORT), '127.0.0.1'));
