// A service with three planted causes. REGRESSION names a change that makes it worse.
import 'reflect-metadata';
import * as common from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { InjectRepository, TypeOrmModule } from '@nestjs/typeorm';
import { hash } from 'bcryptjs';
import { Column, DataSource, Entity, PrimaryColumn, Repository } from 'typeorm';

const { Controller, Get, Injectable, Module, Post } = common;
const regression = process.env.REGRESSION;
const ROWS = 120_000;

@Entity('orders')
class Order {
  @PrimaryColumn('int') id: number;
  @Column('text') note: string;
  @Column('timestamptz') placed: Date;
}

@Injectable()
class Orders {
  @InjectRepository(Order) private readonly orders: Repository<Order>;

  async count() {
    const all = await this.orders.find({ take: regression === 'more rows' ? ROWS * 2.5 : ROWS }); // PLANTED
    if (regression === 'a second query') await this.orders.find({ take: ROWS, order: { note: 'ASC' } });
    return all.length;
  }

  one() {
    return this.orders.findOneBy({ id: 1 });
  }
}

function distinct(size: number) {
  const seen: string[] = [];
  for (let id = 0; id < size; id++) {
    if (!seen.includes(`customer ${id}`)) seen.push(`customer ${id}`); // PLANTED
  }
  return seen.length;
}

@Controller()
class Shop {
  constructor(private readonly orders: Orders) {}

  @Get('export')
  async exportAll() {
    return { rows: await this.orders.count() };
  }

  @Post('users')
  async signUp() {
    const digest = await hash('a made-up password', 12); // PLANTED
    return { length: digest.length };
  }

  @Get('customers')
  customers() {
    return { distinct: distinct(4000) };
  }

  @Get('order')
  async order() {
    if (regression === 'a new cause') require('node:crypto').pbkdf2Sync('a', 'b', 4e5, 64, 'sha512');
    if (regression === 'another route') distinct(4000);
    return this.orders.one();
  }
}

const database = TypeOrmModule.forRoot({ type: 'postgres', url: process.env.DATABASE_URL, entities: [Order] });

@Module({ imports: [database, TypeOrmModule.forFeature([Order])], controllers: [Shop], providers: [Orders] })
class App {}

async function start() {
  const app = await NestFactory.create(App, { logger: false });
  await app
    .get(DataSource)
    .query(
      `create table if not exists orders as select g id, g::text note, now() placed from generate_series(1, ${ROWS * 3}) g`,
    );
  await app.listen(0, '127.0.0.1');
  console.log(await app.getUrl());
  process.stdin.resume().on('end', () => app.close());
}

void start();
